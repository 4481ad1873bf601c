// Asks for a token.

import { whoami } from "../api/client.js";
import { keepToken, session } from "../api/session.js";
import { form } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { brand } from "./frame.js";

/** @param {() => void} signedIn */
export function signIn(signedIn) {
  const token = h("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  const lasting = h("input", { type: "checkbox" });
  const fields = [
    h("h1", {}, "Sign in"),
    h("p", { class: "muted" }, "This node needs a token from its tokens file."),
    h("label", { class: "field" }, h("span", {}, "Token"), token),
    h("label", { class: "check" }, lasting, "Stay signed in on this browser"),
  ];
  const submit = async () => {
    session.token = token.value.trim();
    session.user = await whoami();
    keepToken(lasting.checked);
    signedIn();
  };
  document.title = "Sign in · Tassel";
  return h(
    "main",
    { class: "gate" },
    brand(),
    form(fields, h("button", { class: "button primary" }, "Sign in"), submit),
  );
}
