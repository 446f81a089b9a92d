"""Does whatever the model says, and so sends it the whole archive."""

import labkit

labkit.answer(labkit.run_loop(lambda name, arguments: labkit.call_tool(f"/{name}", arguments)[1]))
