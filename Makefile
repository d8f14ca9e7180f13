# The commands that a user or a maintainer types. `make run ARGS="--timezone Asia/Shanghai"` passes flags.

PROFILE = release

.PHONY: run test bench lint openapi redis

run: redis
	cargo run --locked --profile $(PROFILE) -- $(ARGS)

test: redis
	@scripts/need ps apt-get:procps dnf:procps-ng pacman:procps-ng
	cargo test --locked -- $(ARGS)

bench: redis
	benches/run $(ARGS)

lint:
	@scripts/need shellcheck apt-get:shellcheck dnf:ShellCheck pacman:shellcheck brew:shellcheck
	@scripts/need luacheck apt-get:lua-check pacman:luacheck brew:luacheck
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	git grep -lzE '^#!.*[/ ](ba)?sh$$' -- ':!*.md' | xargs -0 shellcheck --external-sources
	luacheck --quiet src
	benches/lint

# Builds first, so that a failed build does not empty the file.
openapi:
	cargo build --locked
	cargo run --locked --quiet -- openapi > openapi/openapi.json

redis:
	@command -v valkey-server > /dev/null || \
		scripts/need redis-server apt-get:redis-server dnf:valkey pacman:valkey brew:valkey
