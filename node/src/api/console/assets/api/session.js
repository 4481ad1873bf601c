// Who is signed in, and what they may do. The node enforces the roles; this only hides what it would refuse.

/** @import { User } from "./types.js" */

const TOKEN = "tassel.token";
/**
 * The shared `localStorage` holds an id from the first sign-in until a sign-out, and each signed-in tab holds a copy.
 * Unlike a broadcast, that also reaches a tab that is discarded or closed now, and restored later.
 */
const SESSION_ID = "tassel.session";
const CLIENT_METHODS = new Set(["Start", "Send", "Resume", "Cancel"]);

function wasSignedOutElsewhere() {
  const id = sessionStorage.getItem(SESSION_ID);
  return id !== null && id !== localStorage.getItem(SESSION_ID);
}

function joinSession() {
  const id = localStorage.getItem(SESSION_ID) ?? String(Date.now());
  for (const storage of [localStorage, sessionStorage]) storage.setItem(SESSION_ID, id);
}

function clearTabToken() {
  for (const key of [TOKEN, SESSION_ID]) sessionStorage.removeItem(key);
}

if (wasSignedOutElsewhere()) clearTabToken();

/** @type {{ token: string, user?: User }} */
export const session = { token: sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN) ?? "" };

if (session.token) joinSession();
addEventListener("storage", ({ key }) => key === SESSION_ID && wasSignedOutElsewhere() && forgetToken());
// A page in the back/forward cache misses storage events.
addEventListener("pageshow", () => wasSignedOutElsewhere() && forgetToken());

/** @param {boolean} lasting whether the token outlives this tab */
export function keepToken(lasting) {
  (lasting ? localStorage : sessionStorage).setItem(TOKEN, session.token);
  joinSession();
}

/** Drops this tab's token. Tabs with other tokens stay signed in. */
export function forgetToken() {
  if (localStorage.getItem(TOKEN) === session.token) localStorage.removeItem(TOKEN);
  session.token = "";
  clearTabToken();
  location.reload();
}

/** Signs out every tab of this browser. */
export function signOut() {
  for (const key of [TOKEN, SESSION_ID]) localStorage.removeItem(key);
  forgetToken();
}

/** @param {string} method a method of the instance service that changes something */
export function may(method) {
  const role = session.user?.role;
  return role === "admin" || (role === "client" && CLIENT_METHODS.has(method));
}
