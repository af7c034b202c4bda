"""``python -m hatbox``"""

from hatbox.cli import main

if __name__ == "__main__":
    main(prog_name="hatbox")
