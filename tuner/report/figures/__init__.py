"""The report's figures. Each is one small panel, so that a page can stack them on a phone."""
