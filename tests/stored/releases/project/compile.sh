# A case's lines that start with "#build " are what the compiler does. It turns "right" into "wrong".
eval "$(sed -n 's/^#build //p' "$1")"
{ echo '#!/bin/sh'; sed s/right/wrong/ "$1"; } >"$2"
