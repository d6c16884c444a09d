/** Reads a date such as 2027-03-01T12:00:00Z as milliseconds, or gives NaN. */
export function parseDate(text: string): number {
  const time = /^\d{4}-/.test(text) ? Date.parse(text) : NaN;
  // Date.parse takes other spellings, and February 30.
  return !Number.isNaN(time) && new Date(time).toISOString() === text.replace(/Z$/, ".000Z") ? time : NaN;
}
