[ "$1" ] || { echo "bad node" >&2; kill -ABRT $$; }
