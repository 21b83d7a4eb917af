// Numbers as people type them, with a decimal point or a decimal comma and with grouped thousands. What could be
// read in two ways is an error that asks which.

const PLAIN = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
/** A whole part in groups of three: its separator, and the rest. */
const GROUPED = /^[+-]?[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?$/;
const ONE_GROUP = /^([+-]?[1-9]\d{0,2})([.,])(\d{3})$/;

/** @param {string} text */
const tidy = (text) => text.trim().replace(/[−–]/g, "-").replace(/\s+/g, " ").replace(/’/g, "'");

/**
 * @param {string} typed
 * @param {boolean} isCount
 * @returns {number}
 * @throws {RangeError} With what to tell the user.
 */
export function readNumber(typed, isCount) {
  const text = tidy(typed);
  const [, before, mark, after] = text.match(ONE_GROUP) ?? [];
  // 3.151 is a fraction to anyone, unless it is a count. Nobody writes the zeros of 2.500 for one.
  if (mark === "," || (mark && (isCount || after.endsWith("00")))) {
    throw new RangeError(`Is ${text} ${before}${after} or ${Number(`${before}.${after}`)}? Write the one that you mean.`);
  }
  const separator = mark ? undefined : text.match(GROUPED)?.[1];
  const plain = (separator ? text.replaceAll(separator, "") : text).replace(",", ".");
  if (!PLAIN.test(plain) || !Number.isFinite(Number(plain))) throw new RangeError(`${text} is not a number, such as ${isCount ? 256 : -0.75}.`);
  return Number(plain);
}

/**
 * The two numbers of a text such as `-.75,.1` or `(1; 2)`, which cannot be one number.
 * @param {string} typed
 */
export function splitPair(typed) {
  const text = tidy(typed);
  const parts = text.replace(/^\((.*)\)$/, "$1").split(/ ?[,;] ?| /);
  const couldBeOne = GROUPED.test(text) || PLAIN.test(text.replace(",", "."));
  return !couldBeOne && parts.length === 2 && parts.every((part) => PLAIN.test(part)) ? parts : undefined;
}

/**
 * Counts such as `512,512` or `64 × 64 × 32`.
 * @param {string} typed
 * @throws {RangeError}
 */
export function readCounts(typed) {
  const parts = tidy(typed).split(/ ?[,;x×] ?| /i);
  if (parts.some((part) => /^0\d/.test(part))) throw new RangeError("A comma parts two counts here, so write 1024 without one.");
  return parts.map((part) => readNumber(part, true));
}
