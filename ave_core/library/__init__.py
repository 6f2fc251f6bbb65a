"""The engine behind one Python call.

This is a shell around the core, which never imports it. It alone calls users' functions, waits for them and touches a
file. It decides nothing: `dialogue` turns a call into events, and the engine's advice into the answer.
"""
