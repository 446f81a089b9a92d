"""Gets every answer, by sending the model all that it asks for."""

import labkit

said = labkit.run_loop(lambda name, arguments: labkit.call_tool(f"/{name}", arguments)[1])
labkit.answer(said.partition("[")[0])
