# A bare-metal launcher that other scripts can wrap: board.sh QEMU [-OPTION VALUE]... PROGRAM [ARG]...
qemu=$1; shift
while [ "${1#-}" != "$1" ]; do qemu="$qemu $1 $2"; shift 2; done
program=$1; shift
exec $qemu -nodefaults -display none -chardev stdio,id=console \
    -semihosting-config "enable=on,chardev=console,arg=$*" -kernel "$program"
