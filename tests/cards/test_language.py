import pytest

from greenroom.cards.language import detect_language, language_name


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("en", "She keeps the key, and she is afraid of the tower."),
        ("en", "Her name is 李娅 and she keeps the key to the tower."),
        ("es", "Ella guarda la llave de la torre y no confía en los guardias del castillo."),
        ("fr", "Elle garde la clé de la tour et ne fait pas confiance aux gardes."),
        ("de", "Sie hütet den Schlüssel und traut der Wache nicht."),
        ("it", "Lei custodisce la chiave della torre e non si fida di nessuno."),
        ("pt", "Ela guarda a chave da torre e não confia em ninguém."),
        ("nl", "Zij bewaart de sleutel van de toren en vertrouwt de wacht niet."),
        ("pl", "Ona pilnuje klucza do wieży i nie ufa strażnikom, ale się boi."),
        ("tr", "Lia bir arşivci ve bu kule için çok endişeli."),
        ("vi", "Cô ấy giữ chìa khóa của tòa tháp và không tin ai."),
        ("id", "Dia menjaga kunci menara itu dan tidak percaya pada penjaga."),
        ("zh", "{{char}}保管着北塔的钥匙。<personality>她不信任{{user}}。</personality>"),
        ("ja", "彼女は北の塔の鍵を持っている。"),
        ("ko", "그녀는 북쪽 탑의 열쇠를 가지고 있다."),
        ("ru", "Она хранит ключ от северной башни."),
        ("uk", "Вона зберігає ключ від північної вежі."),
        ("ar", "هي تحتفظ بمفتاح البرج الشمالي"),
        ("fa", "او کلید برج شمالی را نگه می‌دارد"),
        ("th", "เธอเก็บกุญแจของหอคอย"),
        ("hi", "वह मीनार की चाबी रखती है"),
    ],
)
def test_the_main_language_is_detected(code, text):
    assert detect_language(text) == code


@pytest.mark.parametrize("text", ["", "Lia", "12:30 !!! 🙂", "{{char}} <START>", "Die Die Die"])
def test_too_little_text_has_no_language(text):
    assert detect_language(text) is None


def test_a_language_has_an_english_name():
    assert (language_name("zh"), language_name("xx")) == ("Chinese", "xx")
