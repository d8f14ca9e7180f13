-- Makes a namespace one for tests, if it is new.
--
-- KEYS  the roll of clocks, then other keys that a namespace has once it has been used
-- ARGV  the field of the test clock's shift, and its first value
--
-- Returns the shift, or nothing if the namespace is not for tests.

if redis.call('EXISTS', unpack(KEYS)) == 0 then redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) end
return redis.call('HGET', KEYS[1], ARGV[1])
