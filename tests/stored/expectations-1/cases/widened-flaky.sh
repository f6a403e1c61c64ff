echo "${1:-binary}"; [ "$1" ] || od -An -N12 -tu4 /dev/urandom
