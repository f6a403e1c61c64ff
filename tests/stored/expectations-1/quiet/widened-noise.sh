echo noise
