/*---
flags: [noStrict]
features: [Map]
---*/
run exit 1
