echo half; exit 4
