/** `countLines` is `count_lines`, and `readHTMLPage` is `read_html_page`. A leading `_` is dropped. */
export function snakeCase(name: string): string {
  return name
    .replace(/^_+/, "")
    .replace(/([a-z\d])([A-Z])/g, "$1_$2")
    .replace(/([A-Z])([A-Z][a-z]{2})/g, "$1_$2")
    .toLowerCase();
}

export const VALID_NAME = /^[a-zA-Z][a-zA-Z0-9_-]*$/;
