from uuid import uuid4

PASSWORD = "correct horse battery"


def sign_in(client, page, name, password=PASSWORD):
    passwords = dict.fromkeys(("password", "password1", "password2"), password)
    response = client.post(f"/accounts/{page}/", data={"username": name, "login": name} | passwords)
    client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
    return response


def write(client, text):
    conversation = uuid4()
    client.act(conversation, "send", text=text, max_new_tokens=2, seconds_per_token=0)
    client.settled(conversation)
    return conversation
