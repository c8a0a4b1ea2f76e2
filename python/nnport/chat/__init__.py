"""Chat with a language model, as litert-torch exports one. It needs the package's `chat` extra.

chat = nnport.chat.Chat("smollm2.litertlm")
for text in chat.reply("Why is the sky blue?"):
    print(text, end="", flush=True)
"""

from nnport.chat.conversation import Chat, Reply
from nnport.chat.decoder import ContextFullError, Decoder

__all__ = ["Chat", "ContextFullError", "Decoder", "Reply"]
