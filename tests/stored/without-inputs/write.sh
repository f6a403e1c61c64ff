#!/bin/sh
# Makes a released commit write recordings and shards, into a folder of its name beside this script.
# Usage, from the checkout: sh tests/stored/without-inputs/write.sh COMMIT
set -eu
here=$PWD/tests/stored/without-inputs
python=$PWD/.venv/bin/python
work=/tmp/sample-shards
mkdir $work $work/source "$here/$1"
trap 'rm -rf $work' EXIT
git archive "$1" | tar -x -C $work/source
cp -R "$here/project" $work
cd $work/project
export PYTHONPATH=$work/source LANES_NO_CACHE=1

"$python" -m lanes record
cp -R recordings "$here/$1"
shard() {
    "$python" -m lanes lane plain --shard "$2" --out "$work/$3"
    cp "$work/$3/report.json" "$here/$1/$3.json"
}
shard "$1" 1/2 shard-1
shard "$1" 2/2 shard-2
echo '# newer' >>compile.sh
shard "$1" 2/2 shard-2-newer
