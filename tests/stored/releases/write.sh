#!/bin/sh
# Makes a released commit write a sample of each stored format, into a folder of its name beside this script.
# Usage, from the checkout: sh tests/stored/releases/write.sh COMMIT
# It works in /tmp/sample, which is then the only path in the samples.
set -eu
here=$PWD/tests/stored/releases
out=$here/$1
# The first release had no campaign's state, no intermittent xfails and no launchers.
case $1 in 6928190*) is_later_release=false ;; *) is_later_release=true ;; esac
mkdir /tmp/sample
trap 'rm -rf /tmp/sample' EXIT
mkdir -p "$out" /tmp/sample/source
git archive "$1" | tar -x -C /tmp/sample/source
.venv/bin/python -m venv --without-pip /tmp/sample/venv
PYTHONPATH=/tmp/sample/source:$(.venv/bin/python -c 'import msgspec; print(msgspec.__path__[0] + "/..")')
export PYTHONPATH LANES_NO_LOCK=1 LANES_HOME=/tmp/sample/home LANES_CACHE_DIR=/tmp/sample/cache

# The one change to the commit: it leaves out the page, which is larger than all the samples together.
sed -i 's/, "index.html": [a-z_.]*}/}/' /tmp/sample/source/lanes/report/*.py
crosslane() { /tmp/sample/venv/bin/python -m lanes "$@" || [ $? = 1 ]; }

cp -R "$here/project" /tmp/sample/project
cd /tmp/sample/project
crosslane test262.survey --out survey --filter 'good|bad'
crosslane test262.promote --run survey
crosslane compat --write --out compat
crosslane lane plain --suite corpus --out run
crosslane reduce --run run --case cases/diverged.sh --output small.sh --script check.sh
cp survey/survey.json survey/survey.jsonl test262.toml manifest.json run/report.json check.sh "$out"
if $is_later_release; then
    crosslane fuzz --suite made --seed 1 --count 2 --out campaign
    cp campaign/campaign.json "$out"
fi

# A release with every caveat, and an intermittent xfail that passes.
rm -r cases/*
echo 'echo $1 text' >cases/erased.sh
echo true >cases/race.sh
if $is_later_release; then
    printf '[[xfail]]\ncase = "cases/race.sh"\nreason = "A data race."\n' >expectations.toml
    printf 'signature = "flaky:000000000000"\nintermittent = true\n' >>expectations.toml
fi
cat >base.toml <<'END'
[compiler]
build = ["sh", "compile.sh", "{source}", "{output}"]
[oracle]
run = ["sh", "{source}", "oracle"]
[lanes.sanitized.compiler]
build = ["sh", "compile.sh", "{source}", "{output}", "checked"]
[suites.corpus]
files = "cases/*.sh"
normalize = [{ name = "all", reason = "It varies.", pattern = ".+", replace = "X" }]
[suites.asserted]
kind = "assertion"
files = "cases/race.sh"
END
qualify() {
    rm -rf "${out:?}/$1"
    cat base.toml - >lanes.toml
    crosslane qualify --out "$@"
    find "$1" -path '*/runs/*' -type f ! -name report.json -delete
    cp -R "$1" "$out"
}
ssh-keygen -q -t ed25519 -N '' -C '' -f ../key
qualify with-caveats <<'END'
[[release.require]]
lane = "sanitized"
suites = ["corpus"]
[[release.require]]
lane = "plain"
suites = ["asserted"]
END
ssh-keygen -Y sign -n crosslane-qualification -f ../key "$out/with-caveats/qualification.json"

# A yes that its own policy forbids, with a mock of Wine.
if $is_later_release; then
    qualify against-its-policy <<'END'
[targets.x86_64-windows-gnu]
launcher = ["env"]
[release]
allow_stand_in = false
max_xfail = 0
[[release.require]]
lane = "emulated"
targets = ["x86_64-windows-gnu"]
suites = ["asserted"]
END
fi
