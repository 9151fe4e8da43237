import { redact } from './redact.ts';

/** Masks text that arrives in pieces, where no piece alone need look like a credential. */
export class StreamRedactor {
  /** The current paragraph, and as much of it as was given out, masked. */
  private text = '';
  private given = '';

  /** What can be shown now. An unfinished word waits, since it may yet become a credential. */
  add(piece: string): string {
    let held = 0;
    while (held < piece.length && /[!-~]/.test(piece.charAt(piece.length - held - 1))) held++;
    this.text += piece;
    if (held === piece.length) return '';
    const whole = this.text.slice(0, this.text.length - held);
    const shown = this.give(whole);
    // Starting afresh after a blank line keeps the time linear. One inside a private key is masked, and ends nothing.
    const tail = whole.slice(whole.lastIndexOf('\n\n'));
    const rest = this.given.slice(this.given.lastIndexOf('\n\n'));
    if (tail.startsWith('\n\n') && tail === rest) {
      this.text = this.text.slice(whole.length - tail.length + 2);
      this.given = rest.slice(2);
    }
    return shown;
  }

  /** The rest, once the text has ended. */
  end(): string {
    const shown = this.give(this.text);
    this.text = this.given = '';
    return shown;
  }

  private give(text: string): string {
    const masked = redact(text);
    let same = masked.startsWith(this.given) ? this.given.length : 0;
    while (same < this.given.length && masked[same] === this.given[same]) same++;
    this.given = masked;
    return masked.slice(same);
  }
}
