{ echo "#!/bin/sh"; cat "$1"; } >"$2"
