#!/bin/sh
# Exits 0 if the file still fails in the way that Crosslane reduced.
[ $# -gt 0 ] || set -- small.sh
exec /tmp/sample/venv/bin/python -P -m lanes.triage.script '{"subject":{"project":"/tmp/sample/project","options":{"lane":"plain","targets":["x86_64-linux-gnu.2.36"],"modes":["default"],"suites":["corpus"],"live":true},"case":"cases/diverged.sh","sources":""},"manner":{"kind":["diverged","stdout","text","text"],"detail":["stdout","right\n","wrong\n"]},"deadline":1.0,"format":3,"files":{},"tmp":"/tmp"}' "$1"
