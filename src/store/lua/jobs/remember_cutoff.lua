-- Notes a manual cut-off in one partition, before its members are walked.
--
-- ARGV[2..3]  the group, and the time at which the cut-off's grace ends

--#needs lib/cutoffs: remember_cutoff

remember_cutoff(ARGV[2], tonumber(ARGV[3]))
