// The light or dark colour scheme. It follows the system's unless localStorage holds an override.

const THEME_STORAGE_KEY = "sammi-theme";
const { dataset } = document.documentElement;

dataset.theme = localStorage.getItem(THEME_STORAGE_KEY) ?? "";

/** Switches between light and dark. Switching to the system's scheme clears the override. */
export function toggleTheme() {
  const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const nextTheme = (dataset.theme || systemTheme) === "dark" ? "light" : "dark";
  dataset.theme = nextTheme === systemTheme ? "" : nextTheme;
  localStorage.setItem(THEME_STORAGE_KEY, dataset.theme);
}
