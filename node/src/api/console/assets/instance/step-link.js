import { h } from "../ui/dom.js";
import { clip } from "../ui/format.js";
import { href } from "../ui/route.js";

/**
 * A link to where a step is written.
 * @param {import("../api/types.js").Definition} definition
 * @param {number} number
 */
export function stepLink({ workflow: { name, version }, steps }, number) {
  const step = steps[number];
  if (!step) return null;
  const title = clip(`${step.kind} ${step.label}`, 200);
  const link = href("workflow", { name, version, line: step.line });
  return h("a", { class: "step-link", href: link, title }, step.id && `${step.id}, `, `line ${step.line}`);
}
