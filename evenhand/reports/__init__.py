"""Self-contained HTML pages: they load nothing, and users' text stays text.

A page is a template that extends `base.html`, filled by `page.render` with charts from `charts`.
"""
