<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="Release qualification" tests="1" failures="0" errors="0" skipped="0" time="0.339">
<testsuite name="emulated x86_64-windows-gnu asserted" tests="1" failures="0" errors="0" skipped="0" time="0.072">
<testcase classname="emulated.x86_64-windows-gnu/asserted" name="cases/race.sh [default]" time="0.072" />
</testsuite>
</testsuites>
