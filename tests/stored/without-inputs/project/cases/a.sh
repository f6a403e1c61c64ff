echo a $WIDTH
