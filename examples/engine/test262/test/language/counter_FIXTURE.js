export let count = 0;
export const step = () => count++;
