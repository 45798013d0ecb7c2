"""Reading for differential privacy, in which no row can change how another is read, or stop the reading.

The ordinary reader looks at many rows to find a file's separator, header and decimal mark, and refuses a file
for one bad row. Here those come from the header, the options and fixed rules, and a bad row is only counted.
"""
