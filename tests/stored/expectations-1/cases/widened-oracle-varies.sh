echo "${1:-binary}"; od -An -N12 -tu4 /dev/urandom
