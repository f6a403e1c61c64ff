#build echo error E1: no; exit 1
