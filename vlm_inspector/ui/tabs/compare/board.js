// Compare's own part of the state.

import { slot } from "../../static/app.js";

/** @import { RecipeChoice } from "../../static/payloads.js" */

/** The columns after the header's, and the one in the diff, counting the header's as 0. Null until the tab opens. */
export const board = slot("compare", /** @type {{columns: RecipeChoice[], against: number} | null} */ (null));
