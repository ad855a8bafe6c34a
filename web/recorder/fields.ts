const SECRET = /passw|passphrase|pwd|(^|\s)cc-|card.?n|cv[cv]|csc|one.?time|otp|mfa|2fa|(^|[^a-z])(pin|ssn)([^a-z]|$)/i;

/** Returns a test of whether an event happened in a field of ordinary text that nothing marks as secret. */
export function watchFields(): (event: Event) => boolean {
  // A "show password" button turns a password field into a text field.
  const passwords = new WeakSet<EventTarget>();
  new MutationObserver((changes) => {
    for (const change of changes) if (change.oldValue?.toLowerCase() === "password") passwords.add(change.target);
  }).observe(document, { subtree: true, attributeFilter: ["type"], attributeOldValue: true });

  return (event) => {
    const path = event.composedPath();
    const field = path[0] as HTMLInputElement;
    if (field.type === "password") passwords.add(field);
    return (
      (field.isContentEditable || /^(text|textarea|search|email|url)$/.test(field.type)) &&
      !passwords.has(field) &&
      !/numeric|decimal|tel/.test(field.inputMode) &&
      !SECRET.test(`${field.getAttribute("autocomplete")} ${field.name} ${field.id}`) &&
      !path.some((node) => (node as Element).matches?.("[data-keyprint-private],[data-private]"))
    );
  };
}
