// The cases share one node and one browser, since starting a browser takes longer than most of them.

import "./cases/repair.js";
import "./cases/instance.js";
import "./cases/text.js";
import "./cases/access.js";
import "./cases/navigation.js";
