<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="Release qualification" tests="3" failures="0" errors="0" skipped="0" time="0.808">
<testsuite name="plain x86_64-linux-gnu.2.36 asserted" tests="1" failures="0" errors="0" skipped="0" time="0.086">
<testcase classname="plain.x86_64-linux-gnu_2_36/asserted" name="cases/race.sh [default]" time="0.086" />
</testsuite>
<testsuite name="sanitized x86_64-linux-gnu.2.36 corpus" tests="2" failures="0" errors="0" skipped="0" time="0.279">
<testcase classname="sanitized.x86_64-linux-gnu_2_36/corpus" name="cases/erased.sh [default]" time="0.102" />
<testcase classname="sanitized.x86_64-linux-gnu_2_36/corpus" name="cases/race.sh [default]" time="0.177" />
</testsuite>
</testsuites>
