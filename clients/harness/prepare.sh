#!/usr/bin/env bash
# Shared by clients/check and clients/bench, which run in clients/: finds the binary and installs the tools.

root=$(dirname "$PWD")
venv=$PWD/target/venv

# prepare [CARGO_FLAG...]
prepare() {
  for program in jq redis-server; do
    "$root/scripts/need" "$program" "apt-get:$program"
  done
  if [[ -z ${CURFEW_BIN:-} ]]; then
    CURFEW_BIN=$(cargo build --locked "$@" --manifest-path "$root/Cargo.toml" --bin curfew \
      --message-format json-render-diagnostics | jq -r '.executable // empty')
  fi
  # The harness starts Curfew with tests/outside/service.py.
  export CURFEW_BIN PATH=$venv/bin:$PATH PYTHONPATH=$root/tests/outside:$PWD/python/src
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  pip install --quiet --disable-pip-version-check --requirement harness/requirements.txt
}

build_node() {
  npm ci --silent --ignore-scripts --prefix node
  npm run --silent --prefix node build
}
