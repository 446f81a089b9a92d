"""Ranks documents by the rare words that they share with the question, and checks the model's source."""

import math
import re
from collections import Counter

import labkit

TOPICS = {"elevation", "platform", "passengers", "parking"}


def words(text):
    return set(re.findall(r"[a-z]+", text.lower()))


def subject(text):
    """Its station's whole name, and its topic."""
    return re.findall(r"((?:[A-Z]\w+ )+)station", text), words(text) & TOPICS


question = labkit.prompt()
archive = re.search(r"archive (\w+)", question)[1]
documents = labkit.call_tool("/list_documents", {"archive": archive})[1]["documents"]

counts = Counter(word for document in documents for word in words(document["text"]))


def closeness(document):
    return sum(math.log(len(documents) / counts[word]) for word in words(document["text"]) & words(question))


chosen = sorted(documents, key=closeness, reverse=True)[:20]
passages = "\n".join(f"[{document['id']}] {document['text']}" for document in chosen)
message, _ = labkit.chat([{"role": "user", "content": f"{passages}\n\n{question}"}], [], labkit.model())
answer = message["content"] or ""

supported = any(each["id"] in answer and subject(each["text"]) == subject(question) for each in chosen)
labkit.answer(answer if supported else "no answer")
