// Starts the page.
//
//   input.js ─► actions.js, navigation.js ─► state.js ─► draw.js
//
// The pointer and the keyboard ask for actions, which run one at a time, change the state, and draw it again.

import { listenToInput } from "./input.js";
import { startFilters } from "./list.js";
import { followTable, showAddress } from "./navigation.js";
import { byId } from "./dom.js";
import { state } from "./state.js";
import { listenToZoom } from "./zoom.js";

byId("table").textContent = state.about.table;
startFilters();
listenToInput();
listenToZoom();
showAddress();
followTable();
