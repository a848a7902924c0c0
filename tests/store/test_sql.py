import re
from pathlib import Path

import piezowatch

SQL = re.compile(r"\.execute(many|script)?\(|\bSELECT .*\bFROM\b|\bPRAGMA \w")


def test_all_sql_is_in_the_store():
    package = Path(piezowatch.__file__).parent
    with_sql = {file.relative_to(package).parts[0] for file in package.rglob("*.py") if SQL.search(file.read_text())}
    assert with_sql == {"store"}
