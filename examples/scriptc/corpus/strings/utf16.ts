// Lengths and indexes count UTF-16 units, whatever the runtime stores.
const text = "aé€😀";
console.log(text, text.length, text.indexOf("😀"));
for (let i = 0; i < text.length; i++) console.log(text.charCodeAt(i));
for (const character of text) console.log(character, character.length);
