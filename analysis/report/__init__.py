"""The report's tables, figures and remarks, and the formats that they are written in."""
