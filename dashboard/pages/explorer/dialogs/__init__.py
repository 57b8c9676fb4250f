"""The Open, Export and Share dialogs."""
