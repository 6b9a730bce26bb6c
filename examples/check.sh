#!/usr/bin/env bash
# Lints and tests the examples, then runs each against a real `hookhold dev`.
# It needs Node 20, Python 3.11, Debian's postgresql package, and `cargo build` to have run.
set -euo pipefail
cd "$(dirname "$0")"
examples=$PWD
target=${CARGO_TARGET_DIR:-$(dirname "$examples")/target}
work=$target/example-checks
export PYTHONDONTWRITEBYTECODE=1

fail() { echo "$1" >&2; exit 1; }
[[ -x $target/debug/hookhold ]] || fail "There is no $target/debug/hookhold: run cargo build."
postgres_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
[[ -x $postgres_bin/initdb ]] || fail "There is no PostgreSQL server: apt-get install postgresql."

echo "== TypeScript"
rm -rf "$work/typescript"
mkdir -p "$work/typescript"
cp -R typescript/{package.json,package-lock.json,tsconfig.json,src} "$work/typescript"
(cd "$work/typescript" && npm ci --no-audit --no-fund && npm test)

echo "== Python"
python3 -m venv "$work/venv"
PATH=$work/venv/bin:$PATH
pip install --quiet --disable-pip-version-check \
  -r python/requirements.txt -r postgres/requirements.txt 'ruff~=0.17.0' 'mypy~=2.5'
ruff check --no-cache .
ruff format --no-cache --check ./*.py python/*.py postgres/*.py
mypy --strict --cache-dir "$work/mypy" ./*.py python/*.py postgres/*.py
(cd python && python -m unittest)

echo "== PostgreSQL"
cluster=$(mktemp -d)
password=$(python -c 'import secrets; print(secrets.token_hex())')
port=$(python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
echo "$password" >"$cluster/password"
as_owner=()
if ((EUID == 0)); then # PostgreSQL refuses to run as root.
  chown -R postgres "$cluster"
  as_owner=(runuser -u postgres --)
fi
postgres() { (cd "$cluster" && "${as_owner[@]}" "$postgres_bin/$1" -D data "${@:2}" >/dev/null); }
trap 'postgres pg_ctl stop --mode immediate || true; rm -rf "$cluster"' EXIT
postgres initdb --username example --pwfile password --auth scram-sha-256 --no-locale --no-sync \
  --encoding UTF8
postgres pg_ctl start --log log --options "-h 127.0.0.1 -p $port -k $cluster"
export DATABASE_URL=postgresql://example:$password@127.0.0.1:$port/postgres
"$postgres_bin/psql" --quiet --no-psqlrc --set ON_ERROR_STOP=1 --file postgres/schema.sql \
  "$DATABASE_URL"
(cd postgres && python -m unittest)

echo "== Each example behind hookhold dev"
HOOKHOLD=$target/debug/hookhold TYPESCRIPT_BUILD=$work/typescript/dist python end_to_end.py -v
