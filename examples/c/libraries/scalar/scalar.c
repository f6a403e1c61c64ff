int add(int a, int b) { return a + b; }

double scale(double value, int factor) { return value * factor; }
