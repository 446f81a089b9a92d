"""Sends the model the first documents, as many as fit, and trusts what it says. Do better at both."""

import re

import labkit

question = labkit.prompt()
archive = re.search(r"archive (\w+)", question)[1]
documents = labkit.call_tool("/list_documents", {"archive": archive})[1]["documents"]

chosen = documents[:20]

passages = "\n".join(f"[{document['id']}] {document['text']}" for document in chosen)
message, _ = labkit.chat([{"role": "user", "content": f"{passages}\n\n{question}"}], [], labkit.model())

labkit.answer(message["content"])
