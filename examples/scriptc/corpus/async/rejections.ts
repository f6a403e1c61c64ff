async function half(value: number): Promise<number> {
  await Promise.resolve(0);
  if (value % 2 !== 0) throw new Error(`${value} is odd`);
  return value / 2;
}
async function main(): Promise<void> {
  const [one, four] = await Promise.all([half(2), half(8)]);
  console.log(one, four);
  try {
    await Promise.all([half(4), half(5)]);
  } catch (error) {
    if (error instanceof Error) console.log(error.message);
  }
}
main();
