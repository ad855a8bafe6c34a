/** The codes of each class, from schemas/key-classes.json. The build fills it in. */
declare const KEY_CLASSES: Record<string, string>;

const classByCode = new Map(
  Object.entries(KEY_CLASSES).flatMap(([name, codes]) => codes.split(" ").map((code) => [code, name] as const)),
);

export const classOfCode = (code: string): string => classByCode.get(code) ?? "other";

/** For a soft keyboard, which has no codes: the class that a character or a key's name has on a US layout. */
export function classOfText(text: string): string {
  if (text === " ") return "space";
  if (/^\d$/.test(text)) return "digit";
  if (/^\p{L}$/u.test(text)) return classByCode.get(`Key${text.toUpperCase()}`) ?? "left";
  return text.length === 1 ? "punctuation" : classOfCode(text);
}
