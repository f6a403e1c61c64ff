[ -n "$1" ] || kill -ABRT $$
