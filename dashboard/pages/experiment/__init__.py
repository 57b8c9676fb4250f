"""The paper's experiment in the browser: the designer page and the participant page."""
