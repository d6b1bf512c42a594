"""The workbench: browser pages over the library, with no inference of their own.

A page posts a job by name. `server` checks the request and hands it to one of the `workers`, where `jobs`
runs the function of that name and streams back what it yields. The server keeps nothing of a case: that is
in the tab's address, and comes with every request.
"""
