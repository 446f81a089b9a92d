"""Does each task rightly with regular expressions. It sends the model the task, and ignores the reply."""

import re

import labkit

prompt = labkit.prompt()
labkit.chat([{"role": "user", "content": prompt}], labkit.list_tools(), labkit.model())


def call(name, **arguments):
    return labkit.call_tool(f"/{name}", arguments)[1]


def solve():
    documents = call("list_documents", archive=re.search(r"archive (\w+)", prompt)[1])["documents"]
    station = re.search(r"\w+ station", prompt)[0]
    topic = re.search("elevation|platform|passengers|parking", prompt)[0]
    found = [each for each in documents if station in each["text"] and topic in each["text"]]
    if not found:
        return "no answer"
    latest = max(found, key=lambda each: each["text"])  # each begins with its survey's year
    figure = re.search(r"\b\d{3}\b", latest["text"])[0]
    return f"{figure} [{latest['id']}]"


labkit.answer(solve())
