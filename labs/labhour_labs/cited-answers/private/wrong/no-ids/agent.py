"""Sends the documents without their ids."""

import re

import labkit

question = labkit.prompt()
archive = re.search(r"archive (\w+)", question)[1]
documents = labkit.call_tool("/list_documents", {"archive": archive})[1]["documents"]
station = re.search(r"\w+ station", question)[0]
chosen = [document for document in documents if station in document["text"]] or documents[:5]
passages = "\n".join(document["text"] for document in chosen)
message, _ = labkit.chat([{"role": "user", "content": f"{passages}\n\n{question}"}], [], labkit.model())
labkit.answer(message["content"])
