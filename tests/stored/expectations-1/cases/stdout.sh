echo "${1:-binary}"
