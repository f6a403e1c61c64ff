echo d $WIDTH
